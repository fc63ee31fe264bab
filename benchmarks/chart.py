"""Throughput as a share of native, as an SVG bar chart with ranges."""

from html import escape

from figures import Figure
from groups import rank
from results import Case, Results, about
from workloads import WORKLOADS

WIDTH, TOP, ROW, GAP = 720, 64, 16, 8
ZERO_X, NATIVE_WIDTH, WIDEST_SHARE = 220, 380, 1.15
COLOURS = {"server": "#0072b2", "fast": "#e69f00", "socket-rw": "#e69f00", "guarded": "#009e73"}


def x_of(share: float) -> float:
    return round(ZERO_X + min(share, WIDEST_SHARE) * NATIVE_WIDTH, 1)


def text(x: float, y: float, content: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(content)}</text>'


def line(start: tuple[float, float], end: tuple[float, float], colour: str, width: int = 1) -> str:
    path = f"M{start[0]} {start[1]}L{end[0]} {end[1]}"
    return f'<path d="{path}" stroke="{colour}" stroke-width="{width}"/>'


def bar(case: Case, share: Figure, y: int) -> list[str]:
    return [
        text(ZERO_X - 8, y + 4, case.preset.rpartition("/")[2], "end"),
        line((ZERO_X, y), (x_of(share.median), y), COLOURS.get(case.preset, "#aaa"), ROW - 4),
        line((x_of(share.low), y), (x_of(share.high), y), "#000"),
        text(WIDTH - 12, y + 4, f"{share.median:.2f}", "end"),
    ]


def svg(results: Results) -> str:
    servers = about(results, WORKLOADS)
    usual = [case for case in servers if case == Case(case.subject, case.preset)]
    bars, y, subject = [], TOP, ""
    for case in sorted(usual, key=rank):
        if case.subject != subject:
            subject, y = case.subject, y + GAP
            bars.append(text(12, y + 4, subject))
        bars += bar(case, servers[case].of_native(), y)
        y += ROW
    size, font = f'width="{WIDTH}" height="{y + GAP}"', 'font-family="sans-serif" font-size="12"'
    frame = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(12, 20, "Throughput as a share of native: 2 replicas, 50 connections"),
        text(12, 36, "Bar: median. Black line: range."),
    ]
    for share in (0, 0.25, 0.5, 0.75, 1):
        frame.append(text(x_of(share), TOP - 8, f"{share:g}", "middle"))
        frame.append(line((x_of(share), TOP - 4), (x_of(share), y), "#ddd"))
    return "\n".join([*frame, *bars, "</svg>\n"])
