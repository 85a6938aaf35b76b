"""Pictures of nuts, bolts and washers that we draw ourselves, so the sample needs no download."""
