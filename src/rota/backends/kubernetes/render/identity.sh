# What lets a task run as a user whom its image does not know. `rota exec` uses the first function too.
rota_settle_in() {
    [ -w "$HOME" ] || export HOME=/rota/home
    # pip installs programs there for a user who cannot write to the image.
    [ "$HOME" != /rota/home ] || export PATH="$HOME/.local/bin:$PATH"
    [ -z "$ROTA_UMASK" ] || umask "$ROTA_UMASK"
}

# An image that names no folder, or an empty one, is often only root's to write in. A folder of links stands in.
rota_find_a_writable_folder() {
    [ ! -w . ] && { [ "$PWD" = / ] || [ -z "$(ls -A)" ]; } && mkdir /rota/start || return 0
    [ "$PWD" != / ] || ln -s /* /rota/start 2>/dev/null || { rmdir /rota/start; return 0; }
    cd /rota/start
}

rota_name_closed_folders() {
    [ -z "$ROTA_OWN_FOLDERS" ] || printf '%s\n' "$ROTA_OWN_FOLDERS" | while read -r rota_folder; do
        [ -w "$rota_folder" ] || echo "rota: you cannot write to $rota_folder, which belongs to" \
            "$(stat -c %u:%g "$rota_folder"); Rota leaves a folder that is in use as it is, so ask an administrator"
    done
}
