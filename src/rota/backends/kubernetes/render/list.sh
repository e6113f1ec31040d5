# Lists a task's folders with their files' sizes and times. It must run in dash, BusyBox and bash, with no `find`.
# Arguments: the gate that must be open, the names of caches, the paths to spare, Rota's own names in /rota, and
# then for each folder its name, its path, and whether to leave out its caches. The lists have a line break around
# each item.
# It prints chunks that end in NUL, and whose first letter says what they hold.
gate=$1 caches=$2 spared=$3 own=$4
shift 4
[ -z "$gate" ] || [ -e "/rota/gate-$gate" ] || exit 3
export LC_ALL=C
line='
'
case $(tar --version 2>&1) in *GNU*) printf 'G\0' ;; esac

# No path holds two slashes in a row, so they end a record whatever its name is.
describe() {
    printf S
    stat -c '%f %s %b %Y %y %n//' -- "$@" 2>/dev/null
    printf '\0'
}

is_cache() {
    [ -n "$prunes" ] || return
    case $spared in *"$line${1#./}$line"*) return 1 ;; esac
    case $caches in *"$line${1##*/}$line"*) return 0 ;; esac
    [ -e "$1/pyvenv.cfg" ] || [ -e "$1/conda-meta" ] || [ -e "$1/CACHEDIR.TAG" ]
}

walk() {
    local folder="$1" each
    { [ -r "$folder" ] && [ -x "$folder" ]; } || chmod u+rx "$folder" 2>/dev/null || printf 'U%s\0' "$folder"
    set --
    for each in "$folder"/* "$folder"/.[!.]* "$folder"/..?*; do
        [ "$root$folder" != /rota. ] || case $own in *"$line${each#./}$line"*) continue ;; esac
        if [ -L "$each" ]; then
            printf 'L%s\0' "$each"
            readlink "$each"
            printf '\0'
            continue
        elif [ -d "$each" ]; then
            is_cache "$each" && continue
            walk "$each"
        elif [ ! -r "$each" ]; then
            [ -e "$each" ] || continue
            chmod u+r "$each" 2>/dev/null
        fi
        set -- "$@" "$each"
        [ $# -lt 100 ] || { describe "$@"; set --; }
    done
    [ $# = 0 ] || describe "$@"
}

command -v stat >/dev/null || { echo 'the image has no stat' >&2; exit 127; }
while [ $# -gt 0 ]; do
    printf 'A%s\0' "$1"
    root=$2 prunes=$3
    if [ ! -L "$2" ] && [ -d "$2" ]; then
        { [ -x "$2" ] || chmod u+rx "$2"; } && cd "$2" || exit 1
        walk .
    fi
    shift 3
done
