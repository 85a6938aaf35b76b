"""Drawing, editing and listing a station’s lines and zones."""
