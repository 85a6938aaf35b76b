import numpy as np
import pytest

from darkloom.vision import drawing, fonts
from darkloom.vision.boxes import Box
from darkloom.vision.drawing import Mark, draw_marks


def drawn(caption, class_id=16):
    picture = np.zeros((60, 200, 3), np.uint8)
    draw_marks(picture, [Mark(Box(5, 30, 190, 55), (255, 255, 255), caption, class_id)])
    return picture.tobytes()


@pytest.fixture(autouse=True)
def forgetting():
    yield
    fonts._files_for.cache_clear()
    drawing._chip.cache_clear()


def need_font(language):
    """Goes by the fonts' names, not by the search that is being tested."""
    families = {"cjk": ("cjk", "msyh", "hiragino sans gb"), "arabic": ("dejavusans", "segoeui")}
    names = " ".join(file.stem.lower() for file in fonts._system_fonts())
    if not any(family in names for family in families[language]):
        pytest.skip(f"needs a font for {language}")


def test_chinese_names_are_drawn_with_their_own_glyphs():
    need_font("cjk")
    pictures = [drawn(f"{name} 67%") for name in ("狗", "猫", "汽车", "火车", "class 16:")]
    assert len(set(pictures)) == len(pictures)  # Empty boxes would be alike.
    assert [run.text for run in fonts.text_runs("狗 67%", 15)] == ["狗", " ", "67%"]


def test_a_name_that_no_font_has_gives_way_to_the_class_number(monkeypatch, tmp_path):
    (tmp_path / "broken.ttf").write_bytes(b"not a font")
    monkeypatch.setattr(fonts, "_system_fonts", lambda: [tmp_path / "broken.ttf"])
    fonts._files_for.cache_clear()
    drawing._chip.cache_clear()
    assert drawn("狗 67%") == drawn("class 16: 67%") != drawn("狗 67%", 17)
    assert drawn("🔴 light 67%") == drawn("class 16: light 67%")


def test_words_from_the_right_stay_together_and_the_score_follows_them():
    need_font("arabic")
    if not fonts._can_shape():
        pytest.skip("needs FriBiDi")
    assert [run.text for run in fonts.text_runs("كلب صغير 67%", 15)] == ["كلب صغير", " ", "67%"]


def test_a_name_is_never_drawn_backwards(monkeypatch):
    monkeypatch.setattr(fonts, "_can_shape", lambda: False)
    assert drawn("כלב 67%") == drawn("class 16: 67%")


@pytest.mark.parametrize(
    ("odd", "plain"), [("Ja\u0308ger", "Jäger"), ("\ufeffa\u200b\ufe0f\n b", "a b"), ("\0", " ")]
)
def test_characters_without_a_shape_leave_no_trace(odd, plain):
    assert drawn(odd) == drawn(plain)
