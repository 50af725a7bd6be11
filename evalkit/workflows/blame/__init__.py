"""`evalkit blame`: finds by experiment which change broke which cases."""
