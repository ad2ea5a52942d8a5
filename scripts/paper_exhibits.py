"""Remake the Continuous Sweep paper's figures and table on synthetic scores.

python scripts/paper_exhibits.py [FOLDER]
"""

import sys

import simstudy

if __name__ == "__main__":
    folder = sys.argv[1] if len(sys.argv) > 1 else "outputs/paper"
    study = simstudy.run_study("lequa_like", output=folder, figures={"paper": True, "include": []}, theory=False)
    print((study.folder / "tables" / "table1.md").read_text(encoding="utf-8"))
    print(*sorted(study.folder.glob("[ft]*s/*")), sep="\n")
