"""The edits of many boxes, for one."""

from darkloom.project.edits.bulk_edits import AddBoxes, DeleteBoxes, NewBox


def add_box(picture_id, class_id, box):
    return AddBoxes([NewBox(picture_id, class_id, box)])


def delete_box(box_id):
    return DeleteBoxes([box_id])
