"""`exactsend demo`: a throwaway installation with people, sample proposals and local receivers."""
