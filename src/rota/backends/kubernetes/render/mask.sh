# Copies its input to its output with secrets masked. It goes by lines, as a container's runtime does.
# The argument is the folder with the programs from masks.py. With a second one, it only says whether it can.
trap '' TERM INT HUP QUIT
export LC_ALL=C PATH="$PATH:/usr/bin:/bin"

# BusyBox's sed and mawk would keep each line until more comes. Both gawk and BusyBox's awk have gensub.
case $(stdbuf -oL sed --version 2>/dev/null) in
    *'(GNU sed)'*) tool=sed ;;
    *) awk 'BEGIN { gensub(/a/, "", 1, "") }' 2>/dev/null && tool=awk || tool= ;;
esac
[ -z "$2" ] || { [ -n "$tool" ]; exit; }

# An endless line must end the tool before it has taken the task's memory.
ulimit -v 262144 2>/dev/null
skip=0
for try in 1 2 3 4 5 6 7 8; do
    case $tool$skip in
        sed0) stdbuf -oL sed -E -f "$1/sed" ;;
        sed1) stdbuf -oL sed -E -e 1d -f "$1/sed" ;;
        awk*) awk -v skip=$skip -f "$1/awk" ;;
        *) break ;;
    esac 2>/dev/null
    # A tool that is out of memory may end as if its input had.
    [ "$({ head -c 1 | wc -c; } 2>/dev/null)" = 1 ] || exit 0
    printf '\n%s\n' '[rota: gap: output is missing here, because a line was too long to be masked]'
    # The next try starts within a line, and so perhaps within a secret.
    skip=1
done
echo '[rota: gap: output is left out from here on, because sed or awk could not mask its secrets]'
cat >/dev/null
