"""How the readers' time grows with their input, and how much of a web page's article they find.

python -m benchmarks.reading [--pages DIR]
"""

import argparse
import gc
import io
import json
import re
import statistics
import tempfile
import timeit
import zipfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from glocal_jax.readers.documents import Document
from glocal_jax.readers.files import read_documents
from glocal_jax.readers.markup.html import visible_text

_PROSE = "We measured marsh erosion at nine tidal creeks, over four winters. " * 6


def _pdf(pages: int) -> bytes:
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas(buffer := io.BytesIO())
    for _ in range(pages):
        for line in range(40):
            canvas.drawString(70, 680 - 13 * line, _PROSE[:66])
        canvas.showPage()
    canvas.save()
    return buffer.getvalue()


def _word(paragraphs: int) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        body = f"<p><r><t>{_PROSE}</t></r></p>" * paragraphs
        archive.writestr("word/document.xml", f"<document>{body}</document>")
    return buffer.getvalue()


def _listed(item: object, n: int) -> str:
    return json.dumps([item] * n)


_POST = {"type": "Create", "object": {"content": f"<p>{_PROSE}</p>"}}
_FILES: dict[str, Callable[[int], str | bytes]] = {
    "a.pdf": lambda n: _pdf(n // 50),
    "a.html": lambda n: "".join(f"<h2>Part {i}</h2><p>{_PROSE}<b>{i}</b></p>" for i in range(n)),
    "a.md": lambda n: f"# Part\n\n{_PROSE} *a* [b](c)\n\n" * n,
    "a.tex": lambda n: f"\\section{{Part}} {_PROSE} $x$~\\cite{{a}}\n\n" * n,
    "a.docx": lambda n: _word(10 * n),
    "a.nxml": lambda n: f"<article><body>{f'<p>{_PROSE}</p>' * 5 * n}</body></article>",
    "a.ris": lambda n: f"TY  - JOUR\nTI  - Part\nAB  - {_PROSE}\nER  - \n" * 5 * n,
    "a.nbib": lambda n: f"PMID- 1\nTI  - Part\nAB  - {_PROSE}\n\n" * 5 * n,
    "a.ciw": lambda n: f"PT J\nTI Part\nAB {_PROSE}\nER\n\n" * 5 * n,
    "a.bib": lambda n: "".join(f"@book{{k{i},\n abstract={{{_PROSE}}}}}\n" for i in range(n)),
    "a.csv": lambda n: "id,text\n" + f'1,"{_PROSE}"\n' * 10 * n,
    "a.jsonl": lambda n: f'{{"text": "{_PROSE}"}}\n' * 10 * n,
    "tweets.js": lambda n: f"window.YTD.tweets.part0 = {_listed({'full_text': _PROSE}, 10 * n)}",
    "outbox.json": lambda n: f'{{"orderedItems": {_listed(_POST, n)}}}',
}


def _text(path: Path) -> str:
    documents = list(read_documents([str(path)]))
    if errors := [d for d in documents if not isinstance(d, Document)]:
        raise errors[0]
    return "\n".join(d.text for d in documents if isinstance(d, Document))


def _seconds(path: Path, content: str | bytes) -> float:
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return min(timeit.repeat(lambda: _text(path), gc.enable, number=1, repeat=5))


def _word_f1(found: str, expected: str) -> float:
    a, b = (Counter(re.findall(r"\w+", text.lower())) for text in (found, expected))
    return 200 * (a & b).total() / max(a.total() + b.total(), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=Path, help="folders of source.html and expected.html")
    if pages := parser.parse_args().pages:
        scores = [
            _word_f1(_text(page), visible_text(page.with_name("expected.html").read_text("utf-8")))
            for page in pages.glob("*/source.html")
            if page.stat().st_size > 10_000  # the smaller are made-up tests, not real pages
        ]
        print(f"word F1 on {len(scores)} pages: {statistics.fmean(scores):.1f}")
        return
    with tempfile.TemporaryDirectory() as folder:
        for name, make in _FILES.items():
            short, long = (_seconds(Path(folder, name), make(n)) for n in (200, 2000))
            print(f"{name:12} {long:5.2f} s, {long / short:4.1f}x the time of a tenth")


if __name__ == "__main__":
    main()
