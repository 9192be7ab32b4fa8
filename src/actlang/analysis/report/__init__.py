"""The report: one HTML page about a log.

`page` leads. Each other module turns one kind of answer into JSON values, which the scripts in
`assets` draw. In those values an action is its position in one list of names: see `subject`.
"""
