import gzip
import itertools

import pytest

from glocal_jax.errors import Note
from glocal_jax.readers.files import read_documents
from tests.readers.samples import latex, tar


def test_latex_gives_prose_without_commands_comments_or_citations(read):
    source = r"""\documentclass{article}\usepackage[utf8]{inputenc}
    \newcommand{\method}{\textsc{Marsh}Net\xspace}\def\site{Tay}\newcommand{\half}[1]{\frac{#1}2}
    \title{Marsh erosion\thanks{Paid for}}\author{A. Example}
    \begin{document}\maketitle
    \begin{abstract}It is \emph{very} na\"ive~\citep[p.~3]{key}. % remember
    \end{abstract}\section*{Method}\label{s}
    \method runs $k$-means on 5\% of CO$_2$ at the \site{} (\ref{s}), \href{http://a/%20}{here}.
    \begin{equation} x = 1 \end{equation}\iffalse Hidden \fi
    \begin{lstlisting} if (a) { $ \end{lstlisting}
    \begin{figure}[ht]\includegraphics[width=1cm]{a.png}\caption{A stake}\end{figure}
    \begin{thebibliography}{9}\bibitem{key} Stake Quarterly\end{thebibliography}
    \end{document} Notes"""
    method = "MarshNet runs k-means on 5% of CO2 at the Tay, here."
    expected = ["Marsh erosion", "It is very naïve.", "Method", method, "A stake\n"]
    assert read("a.tex", source) == ["\n\n".join(expected)]


def test_latex_includes_each_file_of_its_own_folder_once(read, tmp_path):
    (tmp_path / "paper" / "parts").mkdir(parents=True)
    (tmp_path / "paper" / "parts" / "one.tex").write_text(r"Inner \input{parts/one}\input{a}")
    (tmp_path / "secret.tex").write_text("Secret")
    (tmp_path / "paper" / "link.tex").symlink_to(tmp_path / "secret.tex")
    names = ["parts/one", "../secret", tmp_path / "secret", "link", "missing"]
    assert read("paper/a.tex", "".join(rf"\input{{{name}}}" for name in names)) == ["Inner\n"]


def test_latex_definitions_cannot_multiply_and_deep_nesting_is_named(read):
    names = "abcdefghijklmnopqrst"
    doubling = "".join(rf"\def\x{b}{{\x{a}\x{a}\x{a}}}" for a, b in itertools.pairwise(names))
    assert len(read("a.tex", rf"\def\xa{{word}}{doubling}\xt End")[0]) < 300
    assert read("a.tex", "{" * 5000) == ["a.tex: the LaTeX is nested too deeply"]


@pytest.mark.parametrize(
    ("preamble", "body", "expected"),
    [
        (
            r"\newcommand{\net}[1]{Mud-#1}\newcommand\aside[1]{}",
            r"\net{XL}\aside{no {x}}",
            "Mud-XL",
        ),
        (r"\newcommand*{\pair}[2][silt]{#2 on #1}", r"\pair{a}, \pair[b]c", "a on silt, c on b"),
        (r"\def\swap#1#2{#2 #1}\let\turn\swap", r"\turn{a}{\swap{b}{c}}", "c b a"),
        (r"\NewDocumentCommand{\term}{o m}{\emph{#2}}", r"\term[x]{silt}", "silt"),
        (r"\def\be{\begin{align}}\def\ee{\end{align}}", r"So \be F_{drag} \ee then", "So then"),
        (r"\newenvironment{eq}{\begin{equation}}{\end{equation}}", r"\begin{eq}F\end{eq}So", "So"),
        (r"\renewcommand{\section}{\@startsection{x}}", r"\section{Mud}", "Mud"),
        (r"\title{\net}\def\net{MudNet}", "Mud", "MudNet Mud"),
        (r"\def\loop#1{\loop{#1}}", r"\loop{Mud} flats", "Mud flats"),
        (r"\def\a{x}\def\new#1{#1}", r"\new{" + r"\a{} " * 300 + "}", "x " * 300),
        ("", r"\hyperref[s:a]{Mud}\unknown flats\includesvg[x]{plot}", "Mud flats"),
        ("", r"$10^{6}$ at $p$ $<$ 1 per m$^2$", "10^6 at p < 1 per m2"),
        ("", r"\begin{wraptable}[9]{r}{0.4\textwidth}Mud\end{wraptable}", "Mud"),
        ("", r"\begin{mybox}[colback=red]{3}{Mud} flats\end{mybox}", "Mud flats"),
        ("", r"\mysetup{font=small}\vskip 2mm\shift{-3pt}{Mud} \hl{p = 1} \num{5}", "Mud p = 1 5"),
        (
            r"\newacronym[x=y]{gp}{GP}{Gaussian process}",
            r"\Acrlong{gp}: a \gls{gp}, two \glspl{gp}, \acrshort{gp}",
            "Gaussian process: a Gaussian process (GP), two GPs, GP",
        ),
        (
            r"\DeclareAcronym{a}{short=TF, long={tidal flat}}\newglossaryentry{b}{name=silt,x={y}}",
            r"\aclp{a} \Gls{b} \acs{SL}\begin{acronym}\acro{SL}{sea level}\end{acronym}",
            "tidal flats Silt SL",
        ),
    ],
)
def test_own_commands_are_written_out_and_options_are_no_prose(read, preamble, body, expected):
    assert read("a.tex", latex(body, preamble))[0].split() == expected.split()


PAPER = {
    "main.tex": latex(r"\import{parts/}{one} \subfile{parts/three}\includegraphics{plot} End"),
    "parts/one.tex": r"One \input{half} \subimport{deep/}{two}",
    "parts/half.tex": "and a half",
    "parts/deep/two.tex": "Two",
    "parts/three.tex": r"\documentclass[../main]{subfiles}\begin{document}Three\end{document}",
    "plot.pdf": "%PDF-",
    "look.sty": r"\ProvidesPackage{look}",
}
WORDS = ["One", "and", "a", "half", "Two", "Three", "End"]


def test_a_folder_of_one_paper_is_one_document(tmp_path):
    for name, content in (PAPER | {"notes.txt": "Notes"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    note, paper, notes = read_documents([str(tmp_path)])
    assert (type(note), paper.text.split(), paper.warnings, notes.text) == (
        Note,
        WORDS,
        (),
        "Notes",
    )


@pytest.mark.parametrize("folder", ["", "./", "paper/"])
def test_an_archive_is_one_paper_and_is_not_unpacked(documents, tmp_path, folder):
    files = {folder + name: content for name, content in PAPER.items()}
    [paper] = documents("2101.00001", gzip.compress(tar(files | {"reply.tex": latex("Dear")})))
    assert paper.text.split() == WORDS
    assert "reply.tex" in paper.warnings[0]
    assert [path.name for path in tmp_path.iterdir()] == ["2101.00001"]


def test_an_archive_with_no_paper_says_so(read):
    assert "holds no LaTeX paper" in read("a.tar", tar({"a.txt": "Notes"}))[0]


def test_a_missing_file_is_named(documents):
    [paper] = documents("a.tex", latex(r"Mud \include{parts/results}", r"\input{glyphtounicode}"))
    assert paper.text == "Mud\n"
    assert paper.warnings[0].endswith("left out: parts/results")
