"""Draws the race's rates: python -m benchmarks.chart < figures.jsonl > docs/images/race.svg"""

import json
import sys

ROW, LEFT, WIDEST = 30, 230, 420


def bars(figures):
    for each in figures:
        yield each["name"], each["actions_per_s"]
        if each["name"] == "exactsend":
            yield "exactsend, in groups of 500", each["grouped_per_s"]


def main():
    rates = sorted(bars(map(json.loads, sys.stdin)), key=lambda bar: -bar[1])
    size = f'width="{LEFT + WIDEST + 60}" height="{ROW * len(rates) + 50}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="14">')
    print(f'<rect {size} fill="white"/><text x="{LEFT}" y="24" font-weight="bold">Approved actions a second</text>')
    for row, (name, rate) in enumerate(rates):
        top, width = 40 + ROW * row, round(WIDEST * rate / rates[0][1])
        colour = "#0b6655" if name.startswith("exactsend") else "#9aa0a6"
        print(f'<text x="{LEFT - 10}" y="{top + 16}" text-anchor="end">{name}</text>')
        print(f'<rect x="{LEFT}" y="{top}" width="{width}" height="22" fill="{colour}"/>')
        print(f'<text x="{LEFT + width + 8}" y="{top + 16}">{rate:.0f}</text>')
    print("</svg>")


if __name__ == "__main__":
    main()
