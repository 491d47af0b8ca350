"""Choosing what turns text into vectors, when semantic recall is on."""

from collections.abc import Sequence

from wolftools.memory.similarity import Embedder
from wolftools.workspace.paths import Workspace

LOCAL = "local/"
DEFAULT_MODEL = LOCAL + "Xenova/all-MiniLM-L6-v2"


def embedder(workspace: Workspace) -> Embedder | None:
    """None unless `ras.semantic` is on. Nothing heavy is loaded until there is text to embed."""
    if not workspace.config.flag("ras.semantic", False):
        return None
    model = workspace.config.text("ras.embedding_model", DEFAULT_MODEL)

    def embed(texts: list[str]) -> Sequence[Sequence[float]]:
        if model.startswith(LOCAL):
            from wolftools.memory.onnx import embed_locally

            return embed_locally(model.removeprefix(LOCAL), workspace.root, texts)
        from wolftools.models import embeddings

        return embeddings.embed(workspace, model, texts)

    return Embedder(model, embed)
