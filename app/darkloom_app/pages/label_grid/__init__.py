"""The Label page of a project in which each picture has one class."""
