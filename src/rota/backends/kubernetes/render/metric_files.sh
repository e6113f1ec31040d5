# Lists a task's event files and CSV logs that have changed since its pod came up. It must run in dash, BusyBox and
# bash, with no `find`. Its input is the last list, and it ends as soon as the list differs from that.
# Arguments: how many more times to look, the names of caches, Rota's own names in /rota, and the folders.
# The lists of names have a line break around each item.
looks=$1 caches=$2 own=$3
shift 3
last=$(cat)
export LC_ALL=C
line='
'

walk() {
    local folder="$1" each
    set --
    for each in "$folder"/*.tfevents.* "$folder"/metrics.csv; do
        if [ -f "$each" ] && [ ! -L "$each" ] && ! [ /rota/up -nt "$each" ]; then set -- "$@" "$each"; fi
    done
    # No path holds two slashes in a row, so they end a record whatever its name is.
    [ $# = 0 ] || stat -c '%s %y|%n//' -- "$@" 2>/dev/null
    for each in "$folder"/*/ "$folder"/.[!.]*/; do
        each=${each%/}
        [ -d "$each" ] && [ ! -L "$each" ] || continue
        case $caches in *"$line${each##*/}$line"*) continue ;; esac
        [ "$folder" != /rota ] || case $own in *"$line${each##*/}$line"*) continue ;; esac
        [ -e "$each/pyvenv.cfg" ] || [ -e "$each/conda-meta" ] || [ -e "$each/CACHEDIR.TAG" ] || walk "$each"
    done
}

while :; do
    read -r began _ </proc/uptime
    list=$([ ! -e /rota/up ] || for root; do [ -L "$root" ] || walk "$root"; done)
    [ "$list" = "$last" ] && [ $((looks -= 1)) -ge 0 ] || break
    # A search of a huge folder must leave the cores to the task.
    read -r now _ </proc/uptime
    sleep $((2 + 4 * (${now%.*} - ${began%.*})))
done
printf %s "$list"
