"""Saved work: what a sandbox has changed, kept on the host while it runs.

`tracker` finds the changes, `saver` has it do so every few seconds, and `store` keeps them.
Patches, copies and branches are made from the store alone.
"""
