"""One plan for a report: the steps that clear all of its errors together."""
