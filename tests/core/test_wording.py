import pytest

from darkloom.wording import agreeing, counted, quoted


@pytest.mark.parametrize(
    "said",
    [
        ("1 picture", "0 pictures", "1,200 pictures"),
        ("1 box", "0 boxes", "1,200 boxes"),
        ("1 class", "0 classes", "1,200 classes"),
        ("1 copy", "0 copies", "1,200 copies"),
        ("1 key", "0 keys", "1,200 keys"),
        ("1 batch", "0 batches", "1,200 batches"),
        ("1 epoch", "0 epochs", "1,200 epochs"),
    ],
)
def test_a_noun_agrees_with_its_count(said):
    assert tuple(counted(number, said[0][2:]) for number in (1, 0, 1200)) == said


def test_verbs_and_pronouns_agree():
    def sentence(n):
        return f"{counted(n, 'box is', 'boxes are')} empty. Delete {agreeing(n, 'it', 'them')}."

    assert sentence(1) == "1 box is empty. Delete it."
    assert sentence(2) == "2 boxes are empty. Delete them."


def test_names_are_quoted_up_to_a_limit():
    said = [quoted("abcd"[:count], 2, "or") for count in (1, 2, 4)]
    assert said == ["“a”", "“a” or “b”", "“a”, “b” or 2 more"]
