"""One file for each kind of recording, named as the setting `kind` names it."""
