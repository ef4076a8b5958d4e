"""The one table of signatures, which turns the text of any failure into symptoms.

`check`, `run` and `explain` all read it. A symptom lists the causes that fit it. A rule may confirm
one of them against facts; on matched text alone, a finding is only `suspected`.
"""
