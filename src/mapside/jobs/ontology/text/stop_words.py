"""Terms that are not looked for by default."""

STOP_WORDS = (
    "about above after again all also and any are because been before being below between both "
    "but can could did does down during each few for from had has have her here him his how into "
    "its may might more most must nor not now off once one only other our out over own same she "
    "should some such than that the their them then there these they this those through too under "
    "until very was were what when where which while who whom why will with would you your"
)
