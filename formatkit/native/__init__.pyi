from .aborts import last_words as last_words
from .frames import NativeFrame as NativeFrame
from .frames import caller_of as caller_of
from .frames import first_frame as first_frame
from .frames import frames_from as frames_from
from .frames import signal_frame as signal_frame
from .symbols import Symbol as Symbol
from .symbols import symbol_at as symbol_at
