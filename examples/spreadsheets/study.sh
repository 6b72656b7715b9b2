#!/usr/bin/env bash
# Two cohorts of a PK study, run from spreadsheets. It writes its files in the working folder.
set -euo pipefail
here=$(dirname "$0")

nextpoint init cohort
id=$(nextpoint create cohort.yaml)
for cohort in 1 2; do
  nextpoint ask "$id" --new-cohort --out "schedule-$cohort.xlsx"
  python "$here/laboratory.py" "schedule-$cohort.xlsx" "results-$cohort.xlsx"
  nextpoint tell "$id" "results-$cohort.xlsx"
done
nextpoint table "$id" posterior estimates.xlsx
nextpoint report "$id" --out study.html
