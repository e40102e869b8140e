"""Whether a model gives away a diagnosis: python benchmarks/secrets.py FOLDER [PART]...

FOLDER holds stroke-trial/ist.csv. The parts are strength, alarms and released. For the comparison,
set SACRO_PYTHON to the python of an environment with sacroml, xgboost and lightgbm.
"""

if __name__ == "__main__":
    import secret_parts

    secret_parts.main()
else:
    # Every script in this folder finds this file before the standard library's, which NumPy needs.
    import runpy
    import sysconfig

    globals().update(runpy.run_path(f"{sysconfig.get_path('stdlib')}/secrets.py"))
