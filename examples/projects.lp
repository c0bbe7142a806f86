\ Choose projects and a number of extra staff, for the greatest profit.
Maximize
 profit: 9 bridge + 7 tunnel + 6 ferry + 4 depot - 2 staff + [ 6 ferry * depot ] / 2
Subject To
 budget: 5 bridge + 6 tunnel + 3 ferry + 2 depot <= 11
 one_crossing: bridge + tunnel <= 1
 labour: 3 bridge + 3 tunnel + ferry + depot - staff <= 3
Bounds
 0 <= staff <= 5
Binary
 bridge tunnel ferry depot
General
 staff
End
