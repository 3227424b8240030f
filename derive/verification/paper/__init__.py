"""The audit of Opper and Haussler (1995).

`claims` holds the paper as data: each claim in words, and as relations that a method can decide. No verdict is stored.
`methods` decides a relation, and `records` draws a claim's verdict from those of its relations.
"""
