"""The frame of a report: one self-contained page, with no script and nothing fetched."""

import html
import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Keyphrases</title><style>
body { font: 15px/1.55 system-ui, sans-serif; color: #1d2430; background: #fff; max-width: 1200px;
  margin: 0 auto; padding: 0 20px }
section, header, nav { border-bottom: 1px solid #d8dde5; padding-bottom: 20px }
h1 { font-size: 24px }
h2 { font-size: 18px; overflow-wrap: anywhere }
.columns { display: flex; flex-wrap: wrap; gap: 28px }
.columns > div { flex: 1 1 400px; min-width: 0 }
.text { white-space: pre-wrap; overflow-wrap: anywhere; max-height: 800px; overflow-y: auto }
mark { background: hsl(var(--hue) 85% 86%); color: inherit; border-radius: 3px }
.attention span { background: rgb(255 150 40 / var(--share)); border-radius: 3px }
table { border-collapse: collapse; width: 100% }
td, th { padding: 1px 10px 1px 0; text-align: right; font-variant-numeric: tabular-nums }
td:first-child, th:first-child { text-align: left }
th, figcaption { color: #5b6575; font-size: 13px; font-weight: normal }
figure { margin: 12px 0 0 }
svg { width: 100%; max-height: 520px; font-size: 12px }
circle { fill: #2f62b8 } path { fill: none; stroke: #e07b1a; stroke-opacity: .6 }
small, .about, summary { color: #5b6575; font-size: 13px }
.about { margin: -10px 0 12px; overflow-wrap: anywhere } .about span { margin-right: 14px }
.chart { table-layout: fixed } .chart td { overflow-wrap: anywhere }
.chart tr > :nth-child(1) { width: 32% } .chart tr > :nth-child(3) { width: 6em }
.chart tr > :nth-child(2) { text-align: left; white-space: nowrap }
.bar { display: inline-block; height: .9em; margin-right: 8px; background: #2f62b8;
  border-radius: 0 3px 3px 0; vertical-align: -1px }
summary { cursor: pointer; margin-top: 8px }
nav ol { max-height: 70vh; overflow-y: auto; padding-left: 4em; overflow-wrap: anywhere }
nav small { display: block; margin-bottom: 4px } a { color: #2f62b8; text-decoration: none }
</style></head><body>
"""
FOOT = "</body></html>\n"


def escaped(text: object) -> str:
    """Escape text, in ASCII so that the page is right whatever the encoding of stdout."""
    return html.escape(_CONTROL.sub(" ", str(text))).encode("ascii", "xmlcharrefreplace").decode()
