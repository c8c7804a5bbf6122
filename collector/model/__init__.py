"""What a recording is made of: schemas, the manifest, events, errors and warnings."""
