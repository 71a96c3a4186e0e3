"""Read, validate and write the config of a study.

`yaml_text.py` turns text into plain values, `schema.py` defines the keys, and `loading.py` joins
the two and applies `--set`. `sweeps.py` expands a sweep into one config for each point.
"""
