"""Makes the pictures in docs/images. Run it with: pytest tests/console/pictures.py"""

from pathlib import Path

from tests.browser import PHONE
from tests.console import scenes

FOLDER = Path(__file__).parents[2] / "docs" / "images"


def test_make_the_pictures(gate, browse):
    pages = scenes.every_page(scenes.a_day(gate))
    for name, shown, height, options in [
        ("review", "email", 1056, {"width": 1180}),
        ("queue", "queue", 640, {"width": 1180}),
        ("phone", "refund", 1120, {"width": PHONE, "scheme": "dark"}),
    ]:
        tab = browse(gate.person(), zone="Europe/Berlin", **options)
        tab.set_viewport_size({"width": options["width"], "height": height})
        tab.goto(pages[shown])
        tab.check()
        tab.screenshot(path=FOLDER / f"{name}.png")
