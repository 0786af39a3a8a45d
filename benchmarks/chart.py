"""Draws each row's speed against its fastest peer, as SVG."""

from collections.abc import Mapping
from html import escape

from .results import Results

LEFT, WIDTH, ROW = 190, 400, 20


def draw(rows: Mapping[str, Results]) -> str:
    bars = []
    for name, results in rows.items():
        peers = {peer: results.series[peer] for peer in results.peers if results.measured((peer,))}
        if peers and results.series["rmr"].measured:
            fastest = min(peers, key=lambda peer: peers[peer].seconds)
            bars.append((name, peers[fastest].seconds / results.series["rmr"].seconds, fastest))
    unit, bottom = WIDTH / max([1, *(ratio for _, ratio, _ in bars)]), ROW * (len(bars) + 2)
    shapes = [
        '<rect width="100%" height="100%" fill="white"/>',
        (
            f'<text x="{LEFT}" y="{ROW}" font-weight="bold">The fastest peer\'s time over rmr\'s. The line '
            "is 1x.</text>"
        ),
    ]
    for place, (name, ratio, peer) in enumerate(bars, 2):
        y = ROW * place
        shapes += [
            f'<text x="{LEFT - 8}" y="{y + 4}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{LEFT}" y="{y - 7}" width="{ratio * unit:.0f}" height="14" fill="#3b76af"/>',
            f'<text x="{LEFT + max(ratio, 1) * unit + 6:.0f}" y="{y + 4}">{ratio:.1f}x {escape(peer)}</text>',
        ]
    shapes.append(f'<path d="M{LEFT + unit:.0f} {ROW * 1.5:.0f}V{bottom - 8}" stroke="#333"/>')
    size = f'width="{LEFT + WIDTH + 150}" height="{bottom}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>\n"])
