"""Sample sources: radio drivers, rtl_tcp, pipes and replayed recordings, and scanning."""
