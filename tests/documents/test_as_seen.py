"""What a reader of a file sees reaches the model, or a mark stands where it was."""

import csv
import io
import random
import zipfile
from base64 import b64decode
from pathlib import Path

import openpyxl
import pptx
import pypdfium2
import pytest
import xlsxwriter
from lxml import etree
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from support.memory import tool

from wolftools.base.documents import pdf, sheets, slides, word
from wolftools.base.documents.html import html_to_text

FILES = Path(__file__).with_name("files")


def text_of(reader, data):
    return "\n".join(f"{label}\n{text}" for label, text in reader.parts(data)).strip()


def saved(document, *arguments, **options):
    file = io.BytesIO()
    document.save(file, *arguments, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<del>900</del>950 <s>a </s>b", "~~900~~950 ~~a~~ b"),
        ('<span style="text-decoration: line-through">9</span>8', "~~9~~8"),
        ("10<sup>6</sup> 2<sup>n+1</sup> H<sub>2</sub>O 1<sup>st</sup>", "10^6 2^(n+1) H_2O 1st"),
        ("<ol start=4><li>a<li>b<li value=9>c<li>d</ol>", "4. a 5. b 9. c 10. d"),
        ("<ol><li>a<ol type=i start=4><li>b</li></ol><ul><li>c</li></ul></li><li>d</li></ol>", "1. a iv. b - c 2. d"),
        ("<ol reversed type=A start=x><li>a</li><li>b</li></ol>", "B. a A. b"),
        ("<style>b{x:y} .a,span.old{text-decoration:line-through}</style><span class='x old'>9</span>8", "~~9~~8"),
        ("<ol style='list-style-type: lower-alpha'><li>x<li>y</ol>", "a. x b. y"),
        ("Pay <span style='display: none'>9</span>50", "Pay [hidden: 9]50"),
        ("<img alt='Sum 4'><img src=a><img alt=''><img width=1>", "[picture: Sum 4][picture]"),
        ("<svg><text>42%</text></svg><svg><path/></svg>", "[picture: 42%]"),
        ("<input value=Ann><input type=hidden value=t> <input type=radio checked>a", "[Ann] [x] a"),
        ("<select><option>A<option selected>B<option>C</select>", "[B]"),
        ("<math><msup><mn>10</mn><mn>6</mn></msup><annotation>x</annotation></math>", "[equation: 10^(6)]"),
        ("<center>1</center><center>2</center><button>3</button><button>4</button>", "1 2 3 4"),
        ("<tr><td colspan=2>a|b</td><td>c</td></tr>", r"| a\|b | | c"),
        ("<tr><td rowspan=2>1</td><td>2</td></tr><tr><td>3</td></tr>", "| 1 | 2 | | 3"),
    ],
)
def test_html(page, expected):
    assert " ".join(html_to_text(page, "").split()) == expected


def word_file(body, numbering=""):
    spaces = (
        'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
        'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'
    )
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("word/document.xml", f"<w:document {spaces}><w:body>{body}</w:body></w:document>")
        archive.writestr("word/numbering.xml", f"<w:numbering {spaces}>{numbering}</w:numbering>")
        struck = '<w:style w:type="character" w:styleId="Old"><w:rPr><w:strike/></w:rPr></w:style>'
        archive.writestr("word/styles.xml", f"<w:styles {spaces}>{struck}</w:styles>")
        archive.writestr("word/header1.xml", f"<w:hdr {spaces}><w:p>{run('Draft')}</w:p></w:hdr>")
    return file.getvalue()


def run(text, style=""):
    return f"<w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r>"


def test_word_keeps_struck_text_equations_and_headers():
    half = "<m:f><m:num><m:r><m:t>w</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"
    body = run("900", "<w:strike/>") + run(" 650 ") + run("7", "<w:dstrike/>")
    body += f"<m:oMathPara><m:oMath>{half}</m:oMath></m:oMathPara><w:r><w:object/></w:r>"
    assert text_of(word, word_file(f"<w:p>{body}</w:p>")) == (
        "~~900~~ 650 ~~7~~[equation: (w)/(2)][embedded object, not read]\n\n[page header: Draft]"
    )


def form_field(kind, data):
    begin = f'<w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar>'
    pieces = (begin, f"<w:instrText>{kind}</w:instrText>", '<w:fldChar w:fldCharType="end"/>')
    return "".join(f"<w:r>{piece}</w:r>" for piece in pieces)


def test_word_keeps_a_forms_answers_and_what_a_style_strikes():
    choices = '<w:ddList><w:result w:val="1"/><w:listEntry w:val="No"/><w:listEntry w:val="Yes"/></w:ddList>'
    body = form_field("FORMCHECKBOX", "<w:checkBox><w:checked/></w:checkBox>") + form_field("FORMDROPDOWN", choices)
    body += run("900", '<w:rStyle w:val="Old"/>') + run("10") + run("3", '<w:position w:val="8"/>')
    body += "<w:r><w:cr/></w:r>" + run("5", "<w:vanish/>")
    assert text_of(word, word_file(f"<w:p>{body}</w:p>")).startswith("[x] [Yes]~~900~~10^3\n[hidden: 5]")


def test_words_clauses_keep_their_numbers_across_other_paragraphs():
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="{start}"/>'
        f'<w:numFmt w:val="{form}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for depth, start, form, text in [(0, 3, "decimal", "%1."), (1, 1, "lowerLetter", "%1(%2)")]
    )
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
    numbering += '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    clause = '<w:p><w:pPr><w:numPr><w:ilvl w:val="{}"/><w:numId w:val="1"/></w:numPr></w:pPr>{}</w:p>'
    body = f"<w:p>{run('-')}</w:p>".join(clause.format(depth, run("x")) for depth in (0, 1, 1, 0, 1))
    lines = text_of(word, word_file(body, numbering)).split("\n")
    assert [line for line in lines if "x" in line] == ["3. x", "3(a) x", "3(b) x", "4. x", "4(a) x"]


def pdf_file(content, fields=()):
    listed = " ".join(f"{6 + place} 0 R" for place in range(len(fields)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[{listed}]>>>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R"
        f"/Resources<</Font<</F 5 0 R>>>>/Annots[{listed}]>>",
        f"<</Length {len(content)}>>stream\n{content}\nendstream",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
        *(f"<</Type/Annot/Subtype/Widget{field}>>" for field in fields),
    ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()


def test_a_filled_form_gives_each_answer_with_its_label():
    fields = ["/FT/Tx/T(f1)/V(KX-4)/Rect[150 695 300 715]", "/FT/Btn/T(smoker)/V/Off/AS/Off/Rect[150 595 160 605]"]
    text = text_of(pdf, pdf_file("BT /F 12 Tf 50 700 Td (Policy:) Tj ET", fields))
    assert '[field f1, beside "Policy:": KX-4]\n[field smoker: not ticked]' in text


def test_a_hyphen_at_a_lines_end_stays_unless_the_word_is_known():
    lines = ("Quote AB-", "123 to re-", "sign the boiler or the boi-", "ler room")
    text = text_of(pdf, pdf_file("BT /F 12 Tf 14 TL 50 700 Td " + " ".join(f"({line}) '" for line in lines) + " ET"))
    assert "AB-123" in text.replace("\n", "") and "re-sign" in text and "the boiler room" in text


def test_a_picture_beside_a_pages_words_is_marked():
    document = pypdfium2.PdfDocument(FILES / "lease.pdf")
    page, picture = document[0], pypdfium2.PdfImage.new(document)
    picture.load_jpeg(io.BytesIO(saved(Image.new("L", (200, 200)), "JPEG")))
    page.insert_obj(picture)
    page.gen_content()
    assert text_of(pdf, saved(document)).count("[picture]") == 1


def test_right_to_left_words_are_spelt_forwards():
    text = text_of(pdf, (FILES / "right-to-left.pdf").read_bytes())
    assert all(
        words in text for words in ("يبدأ العمل في الصباح", "שלום עולם", "الأجر 950 ريال (كل شهر)", "said مرحبا بكم to")
    )


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["a|b", "#DIV/0!", 2134, "007", 0.125, 9.5, "=SUM(E1:F1)"])
    book.active.append(['say "x",\ny', None, 3])
    for cell, pattern in {"C1": "00000", "E1": "0%", "F1": "[$€-407]#,##0.00"}.items():
        book.active[cell].number_format = pattern
    book.create_sheet("Old").sheet_state = "hidden"
    return saved(book)


def test_a_sheet_shows_what_its_cells_show():
    text = text_of(sheets, workbook())
    assert r"| a\|b | #DIV/0! | 02134 | 007 | 12.5% | 9.5 € | =SUM(E1:F1) [not calculated]" in text
    assert "sheet 2: Old (hidden)" in text


def test_a_sheet_keeps_what_its_fonts_and_formats_say():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:  # It stores text as Excel does.
        sheet, struck = book.add_worksheet(), book.add_format({"font_strikeout": True})
        sheet.write_rich_string("A1", struck, "900", "950")
        sheet.write("B1", 7, struck)
        sheet.insert_textbox("A5", "Void")
        formats = {'0,"k"': 1500, '0 "CR";0 "DR"': -5, '"INV-"0000': 42, r"0\ \k\g": 3, "[h]:mm": 1.25, "#,##0": 1200}
        for column, (pattern, value) in enumerate(formats.items()):
            sheet.write(1, column, value, book.add_format({"num_format": pattern}))
    assert text_of(sheets, file.getvalue()).split("\n")[1:] == [
        "[the workbook's text boxes are not read]",
        "| ~~900~~950 | ~~7~~",
        "| 1.5 k | -5 DR | INV-0042 | 3 kg | 30:00:00 | 1200",
    ]


def test_hidden_rows_and_columns_are_marked_and_a_csv_tells_of_them(wolf):
    with xlsxwriter.Workbook(wolf.cwd / "a.xlsx") as book:
        sheet = book.add_worksheet("Costs")
        for number, row in {0: ["item", "cost", "margin", "price"], 2: ["old", 1, 2, 3], 3: ["roof", 7, "", 9]}.items():
            sheet.write_row(number, 0, row)
        sheet.set_column("B:C", options={"hidden": True})
        sheet.set_column("F:XFD", options={"hidden": True})
        for number in (1, 2):
            sheet.set_row(number, options={"hidden": True})
    assert text_of(sheets, (wolf.cwd / "a.xlsx").read_bytes()).split("\n")[1:] == [
        "| item | [hidden: cost] | [hidden: margin] | price",
        "| [hidden: old | 1 | 2 | 3]",
        "| roof | [hidden: 7] |  | 9",
    ]
    done = wolf.run("wolf-index", "csv", "a.xlsx", "costs")
    assert "old,1,2,3" in done.out and done.err.endswith("hides: column B, column C, row 3\n")


def test_a_slides_steps_keep_their_numbers():
    talk = pptx.Presentation()
    frame = talk.slides.add_slide(talk.slide_layouts[1]).placeholders[1].text_frame
    frame.text = "Mix\nSlowly\nBake"
    for paragraph, depth, style in zip(frame.paragraphs, (0, 1, 0), ("arabic", "alphaLc", "arabic"), strict=True):
        paragraph.level = depth
        etree.SubElement(paragraph._p.pPr, f"{slides.A}buAutoNum", type=f"{style}Period")
    assert text_of(slides, saved(talk)) == "slide 1\n1. Mix\na. Slowly\n2. Bake"


def test_a_sheet_can_be_had_as_csv(wolf):
    (wolf.cwd / "a.xlsx").write_bytes(workbook())
    assert list(csv.reader(io.StringIO(wolf.run("wolf-index", "csv", "a.xlsx", "sheet").out))) == [
        ["a|b", "#DIV/0!", "02134", "007", "0.125", "9.5", "=SUM(E1:F1) [not calculated]"],
        ['say "x",\ny', "", "3", "", "", "", ""],
    ]
    assert "sheet 2: Old" in wolf.run("wolf-index", "csv", "a.xlsx", status=2).err
    command = "wolf-index csv " + str(wolf.cwd / "a.xlsx") + " 1"
    assert "02134" in tool(wolf, "shell_exec", "--yes", command=command)["output"]


def test_a_slides_chart_gives_its_figures():
    talk, figures = pptx.Presentation(), CategoryChartData()
    figures.categories = ["May", "June", "July"]
    figures.add_series("Rent", [900, None, 950])
    shapes = talk.slides.add_slide(talk.slide_layouts[6]).shapes
    shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 9, 9, figures)
    shapes.add_picture(io.BytesIO(saved(Image.new("L", (1, 1)), "PNG")), 0, 0)
    assert text_of(slides, saved(talk)) == "slide 1\n[chart]\n| Rent | May: 900 | June: | July: 950\n[picture]"


def images_sent(wolf, *files):
    request = wolf.run("wolf-ras", "-n", *(f"--file={file}" for file in files), "look").record
    content = wolf.run("wolf-context", stdin=request).record["messages"][-1]["content"]
    return [Image.open(io.BytesIO(b64decode(block["data"]))) for block in content if block["type"] == "image"]


def test_a_large_photo_a_heic_and_a_scan_arrive_as_jpegs(wolf):
    noise, turned = Image.frombytes("RGB", (4000, 500), random.Random(1).randbytes(6_000_000)), Image.Exif()
    turned[0x112] = 6
    (wolf.cwd / "big.png").write_bytes(saved(noise, "PNG", compress_level=0, exif=turned))
    photo, heic, page = images_sent(wolf, "big.png", FILES / "photo.heic", FILES / "scan.pdf")
    assert (photo.size, heic.size, max(page.size)) == ((250, 2000), (64, 48), pytest.approx(1600, abs=1))
    assert {photo.format, heic.format, page.format} == {"JPEG"}
    assert "attached as an image" in tool(wolf, "file_read", path=str(wolf.cwd / "big.png"))["output"]
    assert "follow as images: 1" in tool(wolf, "file_read", path=str(FILES / "scan.pdf"))["output"]
