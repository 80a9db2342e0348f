"""Driving a day by a policy, in plain Python and in compiled code, with the same answers."""
