"""A clinic for `cpuscope why`: real programs, each sick in a known way, beside healthy twins.

- `patients.py` lists them, and `programs.py` says how each is started. Their sources are in `loads`.
- `kept_aside.py` has a further quarter. Do not read it, or its loads, while writing rules.
- `ward.py` starts and ends processes, `vitals.py` measures them without cpuscope, and `scores.py`
  judges the answers.
"""
