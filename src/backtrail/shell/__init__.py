"""What a command line may do."""
