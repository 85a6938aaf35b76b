import pytest

from darkloom.training.sided_names import partners, writing


@pytest.mark.parametrize(
    "pair",
    [
        ("left_arrow", "right_arrow"),
        ("front_left_door", "front_right_door"),
        ("TurnLeft", "turn-right"),
        ("leftarrow", "rightarrow"),
        ("LEFT", "Right"),
        ("hand_L", "hand_R"),
        ("left2", "right2"),
        ("clockwise", "anti-clockwise"),
        ("linke Tür", "rechte Tür"),
        ("œil gauche", "œil droit"),
        ("mano izquierda", "mano derecha"),
        ("левый", "правый"),
        ("左手", "右手"),
        ("←", "→"),
    ],
)
def test_sided_names_swap(pair):
    assert partners([pair[0], "wheel", pair[1]]) == [2, 1, 0]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["left_door", "right_light"], [None, None]),
        (["east", "west"], [None, None]),
        (["left", "Left", "right"], [None, None, None]),
        (["left or right", "copyright", "bright spot", "cleft", "size L"], [0, 1, 2, 3, 4]),
    ],
)
def test_a_side_without_one_clear_opposite_has_no_partner(names, expected):
    assert partners(names) == expected


def test_letters_and_digits_are_known_by_name():
    written = ["b", "7", "Ж", "42", "digit_3", "letter-Q", "nine", "speed limit 60", "(", "10H"]
    assert writing(written) == list(range(len(written)))
    assert writing(["RBC", "class 3", "猫", "pin-hole", "stop sign"]) == []
