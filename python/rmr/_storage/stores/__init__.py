"""One class for each kind of store. `rmr._storage.remote` chooses among them, and words their errors."""
