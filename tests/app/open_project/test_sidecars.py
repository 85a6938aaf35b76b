from darkloom.project.edits.class_edits import ReorderClasses
from darkloom.vision.boxes import Box
from support.edits import add_box

KEEP = "Keep Darknet .txt files beside the pictures"


def draw_on_last_picture(user, box):
    document = user.workspace.document
    document.apply(add_box(user.project.pictures()[-1].id, document.classes[1].id, box))


def test_label_files_follow_edits_undo_and_a_restart(user, labelled_folder):
    file = labelled_folder / "7.txt"
    user.start(labelled_folder)
    user.choose("Export labels", KEEP)
    user.read("follow every edit")
    draw_on_last_picture(user, Box(30, 45, 90, 90))
    user.wait_until(file.exists)
    assert file.read_text() == "1 0.5 0.75 0.5 0.5\n"
    user.workspace.document.undo()
    user.wait_until(lambda: not file.exists())

    user.quit()
    user.start(labelled_folder)
    document = user.workspace.document
    document.apply(ReorderClasses([info.id for info in document.classes][::-1]))
    user.wait_until(lambda: (labelled_folder / "classes.txt").read_text() == "blue\ngreen\n")
    assert (labelled_folder / "0.txt").read_text().startswith("1 ")


def test_another_programs_file_is_named_and_replaced_on_request(user, labelled_folder):
    user.start(labelled_folder)
    user.choose("Export labels", KEEP)
    user.read("follow every edit")
    (file := labelled_folder / "7.txt").write_text("0 .1 .1 .1 .1")
    draw_on_last_picture(user, Box(30, 45, 90, 90))
    user.read("7.txt was written by another program")
    assert file.read_text() == "0 .1 .1 .1 .1"
    user.click("Replace")
    user.read("replaced-labels")
    assert file.read_text() == "1 0.5 0.75 0.5 0.5\n"
