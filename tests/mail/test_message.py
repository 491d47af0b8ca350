"""Messages as mail programs really write them."""

from base64 import b64encode
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.mail_servers import letter

from wolftools.addons.mail.message import Mail
from wolftools.addons.mail.reading import attachment_text


def word(label, data):
    return f"=?{label}?B?{b64encode(data).decode()}?="


def multipart(kind, *parts):
    body = "".join(f"--{kind}\n{part}\n" for part in parts)
    return f"Content-Type: multipart/{kind}; boundary={kind}\n\n{body}--{kind}--\n"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("=?iso-8859-1?Q?Gr=FC=DFe_aus?= Köln", "Grüße aus Köln"),
        (word("utf-8", "屋根".encode()[:4]) + "\n " + word("utf-8", "屋根".encode()[4:]), "屋根"),
        (word("ISO-2022-JP", "請求書".encode("iso-2022-jp")), "請求書"),
        (word("gb2312", "朱镕基".encode("gbk")), "朱镕基"),
        (word("koi8-r*ru", "Счёт".encode("koi8-r")), "Счёт"),
        ("=?x-unknown?Q?plain?=", "plain"),
        ("=?utf-8?B?A?=", "=?utf-8?B?A?="),
        ("=?utf-8?Q?one=0AFrom:_two?=", "one From: two"),
    ],
)
def test_headers_are_decoded_onto_one_line(written, meant):
    assert Mail(letter(written)).header("Subject") == meant


@pytest.mark.parametrize(
    ("headers", "body", "meant"),
    [
        ("text/plain; charset=iso-8859-1", "“5 €”".encode("cp1252"), "“5 €”"),
        ("text/plain; charset=ks_c_5601-1987", "지붕".encode("cp949"), "지붕"),
        ("text/plain; charset=us-ascii", "Grüße".encode(), "Grüße"),
        ("text/plain; charset=Windows-31J", "請求書①".encode("cp932"), "請求書①"),
        ("text/plain; charset=euc-kr", "똠방".encode("cp949"), "똠방"),
        ("text/plain; charset=iso-8859-9", "“İş”".encode("cp1254"), "“İş”"),
        ("text/html", "<meta charset=gb2312>朱镕基".encode("gbk"), "朱镕基"),
        ("text/html", b"Sale" + b"&zwnj;&nbsp;&#847; " * 99 + b"ends", "Sale ends"),
        ("text/plain; format=flowed; DelSp=Yes", b"a wo \r\nrd  \r\nmore", "a word more"),
        ("text/plain; charset=base64", b"text", "text"),
        ("text/plain; charset=latin2\nContent-Transfer-Encoding: Quoted-Printable", b"=A3=F3d=\n=BC", "Łódź"),
        ("text/plain; charset=utf-8\nContent-Transfer-Encoding: 8bit", "a  é\r\nb".encode(), "a  é\nb"),
        ("text/html; charset=windows-1251", "<style>p{}</style><p>Счёт &amp; co".encode("cp1251"), "Счёт & co"),
        ("text/html", b"<meta charset=latin-1><a href='https://x.example/'>\xe9</a>", "é <https://x.example/>"),
        ("multipart/mixed", b"no boundary", "no boundary"),
    ],
)
def test_bodies_are_decoded(headers, body, meant):
    assert Mail(f"Content-Type: {headers}\n\n".encode() + body).text == meant


def test_the_plain_version_is_read_unless_it_is_a_stub():
    html = f"Content-Type: text/html\n\n<p>{'The roof is done. ' * 5}</p>"
    assert Mail(multipart("alternative", "\n" + "It is done. " * 6, html).encode()).text.startswith("It is done.")
    assert Mail(multipart("alternative", "\nView as HTML.", html).encode()).text.startswith("The roof")


def test_a_forwarded_message_is_text_and_its_files_are_attachments():
    file = (
        "Content-Type: text/csv; charset=cp1252\nContent-Transfer-Encoding: base64\n"
        "Content-Disposition: attachment; filename*=utf-8''pr%C3%A9cis.csv\n\nNSCA"
    )
    inner = "Content-Type: message/rfc822\n\nSubject: Quote\n" + multipart("related", "\nSlate.", file)
    mail = Mail(multipart("mixed", "\nSee below.", inner).encode())
    assert mail.text == "See below.\n\n[An enclosed message]\nSubject: Quote\n\nSlate."
    assert [(file.name, attachment_text(file)) for file in mail.attachments] == [("précis.csv", "5 €")]


def test_a_name_that_looks_like_an_address_is_not_the_address():
    assert Mail(letter(sender=f"{word('utf-8', b'<owner@example.org>')} <x@example.com>")).address == "x@example.com"


def test_endless_nesting_is_no_crash():
    mail = Mail(b"Subject: Deep\n" + b"Content-Type: message/rfc822\n\n" * 3000)
    assert (mail.header("Subject"), len(mail.attachments)) == ("Deep", 1)


PIECES = [b"From: ", b"Subject: ", b"Date: ", b"Content-Type: ", b"multipart/alternative", b"message/rfc822", b"\n"]
PIECES += [b"text/html", b"; boundary=b", b"\n--b\n", b"; charset=", b"; name*", b"*0*=", b"=?utf-8?q?", b"?=", b"\n\n"]
PIECES += [b"Content-Transfer-Encoding: base64\n", b"1 Jan 9999 00:00 -2359", b'"', b"(", b"<", b"@", b"''"]


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=30).map(b"".join))
def test_any_bytes_are_a_message(data):
    mail = Mail(data)
    assert "\n" not in mail.header("Subject") + mail.address + "".join(file.name for file in mail.attachments)
    assert isinstance(mail.text + mail.searchable(), str)
    assert mail.date is None or mail.date.tzinfo


@pytest.mark.parametrize(("subject", "charset"), [("Счёт", "koi8-r"), ("Café", "iso-8859-1"), ("会議", "iso-2022-jp")])
def test_a_header_that_is_not_encoded_is_in_the_character_set_of_the_text(subject, charset):
    written = f"Subject: {subject}\nContent-Type: text/plain; charset={charset}\n\n"
    assert Mail(written.encode(charset)).header("Subject") == Mail(written.encode()).header("Subject") == subject


def test_a_bounce_says_why_and_shows_the_message_even_in_base64():
    status = "Content-Type: message/delivery-status\n\nReporting-MTA: dns; x\n\nDiagnostic-Code: smtp; 550 no such user"
    packed = b64encode(b"Subject: Roof\n\nSlate").decode()
    original = f"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n{packed}"
    text = Mail(multipart("report", status, original).encode()).text
    assert "550 no such user" in text and text.endswith("Subject: Roof\n\nSlate")


def test_the_plain_version_gives_way_where_it_would_hide_that_a_price_is_struck():
    message = EmailMessage()
    message.set_content("The rent is 900 650.")
    message.add_alternative("<p>The rent is <strike>900</strike> 650.</p>", subtype="html")
    assert Mail(message.as_bytes()).text == "The rent is ~~900~~ 650."
