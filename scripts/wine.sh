#!/usr/bin/env bash
# Try the latest commit on Windows' own Python and wheels, under Wine.
#
#   bash scripts/wine.sh FOLDER [--short]
#
# It runs the README's commands for Windows in a fresh clone, and then some studies. With --short, it leaves out
# beta_grid and most tests. It needs micromamba, Debian's wine, wine64 and binutils-mingw-w64-x86-64, and a `python`
# that has simstudy. FOLDER must be new.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
mkdir "$1"
cd "$1"
folder=$PWD
export WINEPREFIX=$folder/prefix WINEPATH=Z:$folder/python WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml=;ucrtbase=n,b"
trap 'wineserver --kill || true' EXIT

in_cmd() {  # a line, exactly as a user would type it. Python under Wine takes no file for its output.
  printf '%s\r\n' "$1" > "$folder/line.bat"
  timeout 1800 wine cmd /c "Z:$folder/line.bat" < /dev/null 2>&1 | cat
}
simstudy() { in_cmd ".venv\\Scripts\\python -m simstudy$1"; }

micromamba create -q -y -p "$folder/python" --platform win-64 -c conda-forge python=3.13 pip
cp python/python.exe python/py.exe  # in place of the launcher
# Wine 8 lacks WMI, CopyFile2 and the ProcessPrng of Rust's wheels, and now and then it fails to wake an event loop.
rm python/DLLs/_wmi.pyd
sed -i 's/hasattr(_winapi, "CopyFile2")/False/' python/Lib/shutil.py
printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' > random.def
x86_64-w64-mingw32-ld -shared -e 0 -o python/bcryptprimitives.dll random.def
sed -i 's/ms = INFINITE/ms = 100/' python/Lib/asyncio/windows_events.py
wine winecfg -v win10 2> /dev/null

git clone -q -c core.symlinks=false -c core.autocrlf=true "$checkout" clone  # as git on Windows does
cd clone
readme=$(sed -n '/^```bat/,/^```$/p' "$checkout/README.md" | grep -v '^```')
if [[ ${2:-} == --short ]]; then
  tests="tests/store/test_open_files.py tests/engine/test_child_processes.py tests/cli/test_study_command.py"
  tests+=" tests/results/test_exchange.py::test_an_export_holds_the_scores_of_replay_exactly"
  readme="$(tail -n 3 <<< "$readme") $tests"
fi
while IFS= read -r line; do in_cmd "$line"; done <<< "$readme"

simstudy " +experiment=smoke output=smoke"
bare="+experiment=smoke figures=false theory=false"
simstudy " $bare cluster=processes cluster.workers=2 output=processes"
simstudy " $bare replications=50 \"prevalence=[0.1,0.9]\" output=grown"
simstudy " $bare output=grown"
files="validation=tests/cases/val.csv test=tests/cases/test.csv"
simstudy ".quantify $files \"quantifiers=[MS,OWS]\" output=windows.csv"
example=$(python -P -m simstudy --help | sed -n 's/^example: python -m simstudy//p')
simstudy "$example dry_run=true"

python -P - << 'END'
import numpy as np
import pandas as pd

import simstudy

here = simstudy.run_study("smoke", output="linux", figures=False, theory=False, progress=False).estimates.estimate
smoke, processes, grown = (simstudy.open_study(name).estimates.estimate for name in ("smoke", "processes", "grown"))
np.testing.assert_array_equal(processes, smoke)
np.testing.assert_array_equal(grown.sel(prevalence=smoke.prevalence), smoke)
np.testing.assert_allclose(smoke, here, rtol=0, atol=1e-9)
shares = simstudy.estimate_prevalence("tests/cases/val.csv", "tests/cases/test.csv", quantifiers=["MS", "OWS"])
columns = ["estimate", "low", "high"]
np.testing.assert_allclose(pd.read_csv("windows.csv")[columns], shares[columns], rtol=0, atol=1e-9)
print(f"Under Wine, the estimates of smoke are within {float(abs(smoke - here).max()):.0e} of this machine's.")
END
