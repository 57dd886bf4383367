"""What the tests share: a scratch project, a scripted model, and the outside programs."""
