# Process 1 of every container. It starts R, stops everything at a limit, and hands the outputs over.
# It is Perl because every Debian and Ubuntu base has it, and it can wait without starting a process,
# which a fork bomb would not allow. Signals from the script do not reach a process 1.
#
# stdin:  a secret line; any number of "load ..." lines for the runner; "run SECONDS"; the script and a NUL.
#         End of input means that the controller is gone, and ends the container.
# stdout: R's output with the runner's events; "SECRET REASON STATUS"; a tar of the outputs.

use strict;
use Errno qw(ENOSPC);
use Fcntl qw(O_TMPFILE O_WRONLY);
use constant { WNOHANG => 1, PRIVATE => "/tmp/.mergen" };

sub write_file {
    my ($path, $content) = @_;
    open(my $file, ">", $path) or die "$path: $!\n";
    print {$file} $content;
    close($file) or die "$path: $!\n";
}

sub read_file {
    open(my $file, "<", $_[0]) or return "";
    local $/;
    return scalar <$file>;
}

# Links instead of mounts, so that the script can write beside its inputs in every folder.
sub link_inputs {
    my ($folder) = @_;
    opendir(my $entries, "/data$folder") or die "/data$folder: $!\n";
    for my $path (map { "$folder/$_" } grep { !/^\.\.?$/ } readdir $entries) {
        my $is_folder = !-l "/data$path" && -d _;
        ($is_folder ? mkdir("/work$path") : symlink("/data$path", "/work$path")) or die "$path: $!\n";
        link_inputs($path) if $is_folder;
    }
}

sub has_outputs {
    my ($folder) = @_;
    opendir(my $entries, $folder) or return 1;
    for my $path (map { "$folder/$_" } grep { !/^\.\.?$/ } readdir $entries) {
        return 1 if -l $path ? readlink($path) !~ m{^/data/} : !-d _ || has_outputs($path);
    }
    return 0;
}

sub clock { return (split " ", read_file("/proc/uptime"))[0] }

sub cgroup_counted {
    my ($event, @files) = @_;
    return grep { read_file("/sys/fs/cgroup/$_") =~ /^$event [1-9]/m } @files;
}

# R only warns when some writes fail, so its exit status does not tell.
sub is_full {
    my $probe;
    my $written = sysopen($probe, $_[0], O_TMPFILE | O_WRONLY) && syswrite($probe, "x");
    return !$written && $! == ENOSPC;
}

sub limit_reached {
    return "memory"    if cgroup_counted("oom_kill", "memory.events", "memory/memory.oom_control");
    return "processes" if cgroup_counted("max", "pids.events", "pids/pids.events");
    return "disk"      if is_full("/work") || is_full("/tmp");
    return "";
}

chomp(my $secret = <STDIN> // exit 1);
mkdir($_) or die "$_: $!\n" for PRIVATE, PRIVATE . "/plots";
write_file(PRIVATE . "/runner.R", $ARGV[0]);
write_file(PRIVATE . "/script.R", "");
link_inputs("");

pipe(my $orders, my $control) or die "pipe: $!\n";
my $r_process = fork() // die "fork: $!\n";
if (!$r_process) {
    open(STDIN, "<&", $orders) or die "stdin: $!\n";
    # When memory runs out, the kernel should pick R and not us.
    eval { write_file("/proc/self/oom_score_adj", 1000) };
    $ENV{R_PROFILE_USER} = PRIVATE . "/runner.R";
    exec(qw(Rscript --no-save --no-site-file --no-environ), PRIVATE . "/script.R") or die "Rscript: $!\n";
}

my $seconds;
until (defined $seconds) {
    my $order = <STDIN> // exit 1;
    syswrite($control, $1) if $order =~ /^load (.+\n)/;
    $seconds = $1          if $order =~ /^run (.+)/;
}
my $script = do { local $/ = "\0"; <STDIN> };
chop($script) eq "\0" or exit 1;
write_file(PRIVATE . "/script.R", $script);
close($control);

my ($deadline, $reason, $status) = (clock() + $seconds);
$SIG{CHLD} = sub { };    # cuts the wait below short
until ($reason) {
    exit 1 if select(my $input = "\x01", undef, undef, 0.05) > 0;
    while ((my $ended = waitpid(-1, WNOHANG)) > 0) {
        $status = $? & 127 ? 128 + ($? & 127) : $? >> 8 if $ended == $r_process;
    }
    $reason = limit_reached() || (defined $status ? "finished" : clock() >= $deadline ? "time" : "");
}
do { kill "KILL", -1 } while wait() > 0;

syswrite(STDOUT, sprintf("%s %s %d\n", $secret, $reason, $status // 0));
# An empty tar, without the five processes that take as long as a short script.
if (!grep { has_outputs($_) } "/work", PRIVATE . "/plots") {
    print "\0" x 10240;
    exit;
}
exec("sh", "-c", q{
    chmod -R u+rX /work "$0"
    find /work "$0/plots" ! -type d ! -lname '/data/*' -print0 | LC_ALL=C sort --zero-terminated |
        tar --create --file=- --format=gnu --hard-dereference --no-recursion --null --files-from=-
}, PRIVATE);
