"""The user's verbs: tune, minimize, compare, and the models they return."""
