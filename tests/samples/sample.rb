# frozen_string_literal: true

require "json"

module Mill
  # A store for one grain.
  class Silo < Store
    # Nothing may be added past this.
    CAPACITY = 900
    NOTE = <<~TEXT
      Keep dry.
    TEXT

    attr_reader :level

    class << self
      # Builds an empty one.
      def build
        new
      end
    end

    def self.count = 0

    private

    # Takes from the bottom.
    def take(amount)
      amount
    end

    private def fill; end
  end
end

describe "silo" do
  # The usual case.
  it "takes grain" do
    Mill::Silo.build
  end
end
