# Masks secrets in a container's output, a line at a time, as the container runtime stores it. See masks.py.
rota_masks=${rota_masks:-/rota-mask} rota_masker=

# Sets rota_masker. BusyBox's sed and mawk would keep each line until the next one comes.
rota_choose_masker() {
    case $(stdbuf -oL sed --version 2>/dev/null) in
        *'(GNU sed)'*) rota_masker=sed ;;
        *) awk 'BEGIN { gensub(/a/, "", 1, "") }' 2>/dev/null && rota_masker=awk ;;
    esac
}

rota_mask() {
    trap '' TERM INT HUP QUIT
    # An endless line must end the masker, and not take the task's memory.
    ulimit -v 524288 2>/dev/null
    export LC_ALL=C
    rota_skip=0
    for rota_try in 1 2 3 4 5 6 7 8; do
        case $rota_masker$rota_skip in
            sed0) stdbuf -oL sed -E -f "$rota_masks/sed" ;;
            sed1) stdbuf -oL sed -E -e 1d -f "$rota_masks/sed" ;;
            awk*) awk -v skip=$rota_skip -f "$rota_masks/awk" ;;
            *) break ;;
        esac 2>/dev/null && return 0
        echo '[rota: gap: output is missing here, because a line was too long to be masked]'
        # The next one starts within a line, and so perhaps within a secret.
        rota_skip=1
    done
    echo '[rota: gap: output is left out from here on, because secrets cannot be masked in this container]'
    cat >/dev/null
}
