#!/bin/sh
# Removes what install.sh installed, and the checkouts that hold no work.
# Projects are left alone. With -y it does not ask.
exec sh "$(dirname -- "$0")/install.sh" uninstall "$@"
