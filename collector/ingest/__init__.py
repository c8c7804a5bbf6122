"""Raw bytes and events to tables: importing, opening and repairing."""
