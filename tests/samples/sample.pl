use strict;

my $limit = 40;

# The net weight.
sub weigh
{
    print <<END;
Keep dry.
END
    return $_[0] * 25;
}
