"""Controls and views that several pages share. They know nothing of projects."""
