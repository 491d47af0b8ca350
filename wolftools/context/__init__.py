"""Selection, budget, assembly and snapshots."""
