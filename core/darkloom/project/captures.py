"""Keeping frames from a camera or a video as pictures of the project."""

from darkloom.datasets.file_names import make_folder, portable_name
from darkloom.datasets.records import Status
from darkloom.datasets.scanning import scan_picture
from darkloom.files import write_bytes
from darkloom.project.folders import folder_id
from darkloom.project.project import Project
from darkloom.project.schema import PictureRow, file_columns
from darkloom.project.splitting import split_for_frame
from darkloom.vision.pictures import Pixels, encode_picture


def add_frame(project: Project, frame: Pixels, group: str, frame_number: int) -> int:
    """Store a frame in `media/` as an unlabelled picture, and return its id.

    `group` names the video or the camera session.
    """
    folder = make_folder(project.media_folder / "frames")
    stem = f"{portable_name(group)} {frame_number:06}"
    with project.database.writing() as session:
        path, copy = folder / f"{stem}.jpg", 1
        while path.exists():
            copy += 1
            path = folder / f"{stem} ({copy}).jpg"
        write_bytes(path, encode_picture(frame, ".jpg"))
        scan = scan_picture(path)
        row = PictureRow(
            **file_columns(folder_id(session, folder, project.folder), path.name, scan),
            status=Status.UNLABELLED,
            split=split_for_frame(session, scan.content_hash, group, frame_number),
            source_group=group,
            frame_number=frame_number,
        )
        session.add(row)
        session.flush()
        return row.id
