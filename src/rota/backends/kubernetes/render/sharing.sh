# Names the file that a failed task was refused in a shared folder, if its owner has closed it to the group.
# causes.py reads the line. The umask cannot prevent this, since a program may choose a file's mode itself.
rota_name_anothers_file() (
    [ -n "$ROTA_GROUP_FOLDERS" ] || exit 0
    rota_said=$(tail -c 16384 /rota/log | tr -d '\000' |
        grep -e 'Permission denied' -e 'readonly database' -e 'unable to open database' | tail -n 1)
    [ -n "$rota_said" ] || exit 0
    printf '%s\n' "$ROTA_GROUP_FOLDERS" | while read -r rota_folder; do
        rota_suspects | while read -r rota_file; do
            case $rota_file in "$rota_folder"/*) ;; *) continue ;; esac
            [ -e "$rota_file" ] && [ ! -w "$rota_file" ] && [ ! -O "$rota_file" ] || continue
            printf '\nrota: %s belongs to uid %s, whose mode %s keeps the group from changing it\n' \
                "$rota_file" $(stat -L -c '%u %a' "$rota_file")
            break
        done
    done | head -n 2
)

# Lists what the error in $rota_said may be about. SQLite names no file, and others may give a relative path.
rota_suspects() {
    case $rota_said in
        *'Permission denied'*)
            printf '%s\n' "$rota_said" | sed -E "s/can(not|'t) (create|open) /:/; s/‘|’/:/g" |
                tr "'\":" '\n\n\n' | grep -v -e '^ *$' -e 'Permission denied' | tail -n 2 | while read -r rota_name; do
                case $rota_name in
                    /*) while [ -n "$rota_name" ] && [ ! -e "$rota_name" ]; do rota_name=${rota_name%/*}; done
                        printf '%s\n' "$rota_name" ;;
                    *) rota_search -path "*/${rota_name#./}" ;;
                esac
            done ;;
        *) rota_search -type f \( -name '*.db' -o -name '*.sqlite' -o -name '*.sqlite3' \) ;;
    esac
}

# A volume may hold millions of files, and the task's end must not wait for them.
rota_search() { timeout 3 find "$rota_folder" -maxdepth 5 "$@" ! -perm -020; }
