"""Cleaning a small business survey: find the returns that do not add up, and change as few figures as possible.

The firms and their returns are invented. Amounts are in thousands.
"""

import io

import pandas as pd

from psddlogic import Constraints

rules = Constraints.parse("""
    key:      unique(firm)
    postcode: matches(postcode, "[1-9][0-9]{3}[A-Z]{2}")
    kinds:    integer(staff)
    signs:    staff >= 0 and sales >= 0 and other >= 0 and wages >= 0
    revenue:  sales + other == revenue
    profit:   revenue - costs == profit
    costs:    wages <= costs
    pay:      wages <= 100 * staff
    margin:   abs(profit) <= 0.6 * sales
    year:     opened <= closed and days(closed - opened) <= 366
    large:    warn(staff < 50)
""")
print(rules.lint(), end="\n\n")

returns = pd.read_csv(
    io.StringIO("""\
firm,postcode,opened,closed,staff,sales,other,revenue,wages,costs,profit
F01,1012AB,2024-01-01,2024-12-31,9,1607,12,1607,131,1556,63
F02,3511CE,2024-01-01,2024-12-31,4,520,-30,550,140,480,70
F03,9711LM,2024-04-01,2025-03-31,3,690,0,690,190000,610,80
F04,5611EM,2024-01-01,2024-12-31,61,9100,400,9500,2900,8800,700
F05,2511BT,2024-01-01,2024-12-31,2,,,300,,250,50
F06,6211 C,2024-12-31,2024-01-01,5,810,15,825,200,790,35
F07,7511JE,2024-01-01,2024-12-31,1,95,,,180,,5
F08,8011LW,2024-01-01,2024-12-31,6,900,,,350,,
F08,8011LW,2024-01-01,2024-12-31,6,940,0,940,350,900,40
F09,4811DJ,2024-01-01,2024-12-31,7,1200,,,400,1000,100
""")
)
print(rules.check(returns), end="\n\n")

# Sales come from the tax office, so they are locked. Firms slip more often in totals than in what they add up.
repair = rules.repair(returns, locked=["sales"], costs={"other": 2, "costs": 2, "staff": 2})
print(repair, end="\n\n")
print(rules.check(repair.data))
