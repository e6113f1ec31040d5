# Readies the folders that the kubelet has made as root. It runs as root, and changes only what is Rota's.
# Arguments, in fours: `user`, `queue` or the id of the job that the folder is for; a uid; a gid; and the folder.

# The kubelet also makes a folder for each mount within this one.
is_new() { [ -z "$(find "$1" \( ! -type d -o ! -user 0 \) -print 2>&1 | head -n 1)" ]; }

while [ $# -gt 0 ]; do
    case $1 in
        user) is_new "$4" && chown "$2:$3" "$4" ;;
        # One that a group can already write to is ready, or is an administrator's arrangement.
        queue) case $(stat -c %g:%A "$4") in
            0:* | *:?????-*) is_new "$4" && chown "0:$3" "$4" && chmod g+rwxs "$4" ;;
        esac ;;
        # Only that job wrote it, though perhaps as root. A link in its place would lead to another's files.
        *) [ "$(stat -c %u "$4")" != "$2" ] && { is_new "$4" || grep " $4 " /proc/self/mountinfo | grep -qF "$1"; } &&
            chown -hR "$2:$3" "$4" ;;
    esac
    shift 4
done
[ ! -d /rota ] || : >/rota/gate-owned
