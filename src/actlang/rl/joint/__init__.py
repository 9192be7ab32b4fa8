"""The joint model, which learns vectors of states and actions from transitions."""
