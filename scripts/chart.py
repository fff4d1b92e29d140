"""Draws speeds as bars, in SVG."""

from html import escape

WIDTH, LEFT, RIGHT, TOP, ROW, GAP = 720, 240, 56, 48, 20, 10
INK, FAINT, GAIN, LOSS = "#1f2328", "#d1d9e0", "#1f6fb2", "#c4432b"


def text(x: float, y: float, words: str, more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {more}>{escape(words)}</text>'


def bars(title: str, groups: dict[str, dict[str, float]]) -> str:
    """One bar for each speed. It starts at 1, which is no change."""
    speeds = [speed for group in groups.values() for speed in group.values()]
    least, most = min(*speeds, 1) - 0.02, max(*speeds, 1.25)

    def x(speed: float) -> float:
        return LEFT + (speed - least) / (most - least) * (WIDTH - LEFT - RIGHT)

    rows, y = [], TOP
    for name, group in groups.items():
        rows.append(text(16, y + 14, name, 'font-weight="bold"'))
        for label, speed in group.items():
            start, end = sorted([x(1), x(speed)])
            colour = GAIN if speed >= 1 else LOSS
            rows.append(text(LEFT - 8, y + 14, label, 'text-anchor="end"'))
            rows.append(f'<rect x="{start:.1f}" y="{y + 3}" width="{end - start:.1f}" height="14" fill="{colour}"/>')
            rows.append(text(end + 6, y + 14, f"{speed:.2f}"))
            y += ROW
        y += GAP
    grid, step = [], 0.1 if most < 1.8 else 0.25 if most < 3 else 1
    for speed in (1 + step * index for index in range(int((most - 1) / step) + 1)):
        grid.append(f'<path d="M{x(speed):.1f} {TOP - 4}V{y - GAP + 4}" stroke="{INK if speed == 1 else FAINT}"/>')
        grid.append(text(x(speed), y + 10, f"{speed:g}×", 'text-anchor="middle"'))
    size, style = f'viewBox="0 0 {WIDTH} {y + 24}" width="{WIDTH}"', 'font-family="sans-serif" font-size="13"'
    head = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style} fill="{INK}" role="img">',
        f"<title>{escape(title)}</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        text(16, 26, title, 'font-size="15" font-weight="bold"'),
    ]
    return "\n".join([*head, *grid, *rows, "</svg>\n"])
